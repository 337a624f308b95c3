# An after-sales desk. The requests that test it are model-labelled.
capability: order.lookup
description: Look up an order's status and where its delivery is.
read_only: true
tags: [order]
examples: ["where is my parcel?", "has my order shipped yet?", "我的快递到哪了", "查询订单状态"]
input_schema:
  order_id: {type: string, required: true}
---
capability: order.create
description: Create a new order for a product.
tags: [order]
examples: ["I want to buy two of these", "place an order", "我要下单", "帮我买一件"]
input_schema:
  sku: {type: string, required: true}
  quantity: {type: integer, required: true}
---
capability: payment.refund
description: Refund the payment for an order to the customer.
tags: [order, payment]
examples: ["I want my money back", "refund this order", "我要退款", "把钱退给客户"]
input_schema:
  order_id: {type: string, required: true}
---
capability: stock.level
description: How many units of a product are in stock in the warehouse.
read_only: true
tags: [stock]
examples: ["is this item in stock?", "how many are left?", "这个商品还有货吗", "查一下库存"]
input_schema:
  sku: {type: string, required: true}
---
capability: notice.send
description: Send a notice to a customer by text message or email.
examples: ["let the customer know", "send the buyer a message", "给客户发个通知", "发短信告诉买家"]
input_schema:
  customer_id: {type: string, required: true}
  text: {type: string, required: true}
