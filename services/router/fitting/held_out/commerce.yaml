# A model-written, model-labelled business catalog that is only ever scored: nothing is fitted to
# it, and its mistakes are not studied. A request for a `read_only` capability only asks to look.
order.query:
  description: Query an order's status, items and amount.
  chinese: 查询订单的状态、商品和金额
  read_only: true
  parameters: [order_id]
  examples: ["show my order", "what is the status of my order?", "查询订单", "我的订单怎么样了"]
  requests: ["look up order 55120", "what did I buy in order A-88?", "has my order been confirmed?", "don't cancel the order, I only want to see it", "帮我查一下订单20240518", "我那个订单现在是什么状态", "看看这单买了些什么", "先别取消，看下订单详情"]
order.place:
  description: Place a new order for products.
  chinese: 为商品创建新的订单
  parameters: [sku_id, quantity]
  examples: ["buy this item", "create an order", "我要下单", "买两件"]
  requests: ["order three more of SKU-204", "I'd like to purchase a kettle", "put in a new order for 20 boxes", "place an order for the blue one", "帮我下一单，要五箱", "我想购买这款耳机", "新建一个订单", "给我订十个"]
order.cancel:
  description: Cancel an order that has not been shipped.
  chinese: 取消尚未发货的订单
  parameters: [order_id, reason]
  examples: ["cancel my order", "I no longer want it", "取消订单", "这单不要了"]
  requests: ["please cancel order 7781", "call off yesterday's purchase", "I ordered by mistake, scrap it", "withdraw my order", "把订单A-17取消掉", "我拍错了，撤销这一单", "订单帮我作废", "昨天下的单我不想要了"]
shipment.track:
  description: Track a shipment and estimate when it arrives.
  chinese: 跟踪物流信息并预计送达时间
  read_only: true
  parameters: [tracking_number]
  examples: ["where is my package?", "track a delivery", "查物流", "快递到哪了"]
  requests: ["when will the parcel get here?", "track SF1029384756", "is the courier on the way?", "where has my shipment got to?", "我的包裹什么时候到", "看看物流进度", "快递走到哪儿了", "货还要几天送到"]
address.update:
  description: Change the delivery address of an order.
  chinese: 修改订单的收货地址
  parameters: [order_id, address]
  examples: ["change my address", "deliver it somewhere else", "修改收货地址", "换个地址"]
  requests: ["update the shipping address to 5 Elm Road", "I moved, please use my new address", "send it to my office instead", "correct the street on my delivery", "收货地址改成公司", "地址填错了，帮我改一下", "我要更换配送地址", "改寄到上海"]
refund.create:
  description: Refund a payment to the customer.
  chinese: 把款项退还给客户
  parameters: [order_id, amount]
  examples: ["refund this order", "I want my money back", "申请退款", "把钱退给我"]
  requests: ["issue a refund of 30 dollars", "give the buyer his money back", "please refund A-31", "reimburse the customer for the broken vase", "给这个客户退款", "我要退钱", "帮我办理退款50元", "这笔款退回去"]
refund.status:
  description: Check the progress of a refund.
  chinese: 查询退款的处理进度
  read_only: true
  parameters: [refund_id]
  examples: ["where is my refund?", "refund status", "退款进度", "退款到账了吗"]
  requests: ["has the refund gone through?", "when do I get my money back?", "check on refund R-19", "don't refund again, just tell me if the first one was paid", "退款什么时候到", "查一下我的退款", "钱退回来了没有", "看看退款处理到哪一步了"]
inventory.query:
  description: Get the quantity of a product in stock.
  chinese: 查询商品的库存数量
  read_only: true
  parameters: [sku_id]
  examples: ["is it in stock?", "check inventory", "查库存", "还有货吗"]
  requests: ["how many of SKU-991 do we have?", "any red scarves left in the warehouse?", "stock level for the desk lamp", "is this sold out?", "这款还剩多少件", "仓库里还有没有货", "看看SKU-7的库存", "库存够不够"]
inventory.adjust:
  description: Adjust the recorded stock of a product after a count.
  chinese: 盘点后调整商品的库存数量
  parameters: [sku_id, quantity]
  examples: ["correct the stock count", "set the inventory", "调整库存", "修改库存数量"]
  requests: ["set the stock of SKU-4 to 120", "reduce the inventory by five", "update the stock after today's count", "add 40 units to stock", "把库存改成80", "库存加十件", "盘点少了三个，更正一下库存", "扣减这个商品的库存"]
product.price:
  description: Get the current price of a product.
  chinese: 查询商品当前的售价
  read_only: true
  parameters: [sku_id]
  examples: ["how much is it?", "show the price", "多少钱", "查价格"]
  requests: ["what does the toaster cost?", "price of SKU-18", "how expensive is the large one?", "tell me what we charge for this", "这个卖多少钱", "看下这款的单价", "现在什么价", "这件商品的价格是多少"]
coupon.issue:
  description: Give a discount coupon to a customer.
  chinese: 向客户发放优惠券
  parameters: [customer_id, amount]
  examples: ["send a coupon", "give a voucher", "发优惠券", "送一张券"]
  requests: ["grant her a 10% discount code", "issue a five dollar coupon", "compensate the buyer with a voucher", "create a coupon for customer 88", "给他发张20元的优惠券", "补偿客户一张代金券", "发放折扣券", "送这位会员一张满减券"]
coupon.list:
  description: List the coupons that a customer holds.
  chinese: 列出客户持有的优惠券
  read_only: true
  parameters: [customer_id]
  examples: ["show my coupons", "which vouchers do I have?", "我的优惠券", "有哪些券"]
  requests: ["do I have any discount codes?", "list customer 12's coupons", "are any of my vouchers still valid?", "see the coupons she was given", "我还有几张优惠券", "查一下能用的券", "看看他有什么代金券", "优惠券过期了吗"]
customer.profile:
  description: Show a customer's contact details and membership level.
  chinese: 查看客户的联系方式和会员等级
  read_only: true
  parameters: [customer_id]
  examples: ["show the customer's details", "who is this customer?", "查客户资料", "会员等级"]
  requests: ["what is this buyer's phone number?", "pull up the profile of customer 301", "is she a gold member?", "find Mr Lee's contact information", "这个客户的电话是多少", "看看他的会员级别", "查询用户信息", "客户C-9的资料"]
sms.send:
  description: Send a text message to a customer.
  chinese: 给客户发送短信
  parameters: [phone, text]
  examples: ["text the customer", "send an SMS", "发短信", "短信通知客户"]
  requests: ["message the buyer that we are running late", "send a text to 555-0199", "notify him by SMS", "text her the pickup code", "给买家发条短信", "发个消息提醒客户取件", "短信告诉他已经发货", "通知顾客明天到货"]
invoice.create:
  description: Issue a tax invoice for an order.
  chinese: 为订单开具发票
  parameters: [order_id, tax_number]
  examples: ["I need an invoice", "issue an invoice", "开发票", "我要发票"]
  requests: ["generate a VAT invoice for order 19", "make out an invoice to my company", "please invoice this purchase", "create the tax invoice", "帮我开张电子发票", "这单需要开票", "开一张公司抬头的发票", "补开上个月的发票"]
agent.handoff:
  description: Transfer the conversation to a human support agent.
  chinese: 把对话转接给人工客服
  examples: ["talk to a person", "get me a human", "转人工", "找客服"]
  requests: ["I want to speak with a real agent", "put me through to support staff", "escalate this to a human", "connect me to an operator", "我要人工服务", "给我转接真人", "叫你们客服来", "接人工客服"]
null:
  requests: ["tell me a riddle", "what is the weather in Oslo?", "delete my account", "book a taxi", "change the product's price to 9.99", "who is the president?", "今天星期几", "帮我写首诗", "注销我的账号", "订一张机票", "把商品下架", "你叫什么名字"]
