# A model-written, model-labelled catalog in which many reads and writes share a subject.
account.balance:
  description: Get the balance of a bank account.
  chinese: 查询银行账户的余额
  read_only: true
  parameters: [account_id]
  examples: ["what is my balance?", "how much money do I have?", "查余额", "卡里有多少钱"]
  requests: ["check the balance on ACC-1029", "how much is in my savings?", "am I overdrawn?", "show available funds", "账户还剩多少钱", "看看我的余额", "我卡上还有钱吗"]
account.open:
  description: Open a new bank account for a customer.
  chinese: 为客户开立新的银行账户
  parameters: [customer_id, currency]
  examples: ["open an account", "I want a new account", "开户", "办一个新账户"]
  requests: ["set up a savings account for me", "create an account in euros", "I'd like to open a joint account", "帮我开个账户", "我想新开一个美元户", "给这位客户开户"]
account.close:
  description: Close a bank account.
  chinese: 注销银行账户
  parameters: [account_id]
  examples: ["close my account", "delete this account", "销户", "注销账户"]
  requests: ["shut down account ACC-77", "I want to terminate my account", "get rid of my old savings account", "把这个账户关了", "我要注销这个户头", "删除我的账户"]
transfer.create:
  description: Transfer money to another account.
  chinese: 向其他账户转账
  parameters: [account_id, payee, amount]
  examples: ["send money", "make a transfer", "转账", "给他打钱"]
  requests: ["transfer 200 dollars to Anna", "wire 5000 to my landlord", "move 50 into savings", "pay Bob back 20 euros", "给妈妈转一千块", "帮我汇款到这个账号", "我要转钱"]
transfer.status:
  description: Check whether a transfer has arrived.
  chinese: 查询转账是否到账
  read_only: true
  parameters: [transfer_id]
  examples: ["did my transfer go through?", "transfer status", "转账到了吗", "查转账进度"]
  requests: ["has Anna received the money?", "where is the wire I sent on Monday?", "track transfer T-5521", "don't send it again, just check whether it arrived", "昨天的汇款到账没有", "看看那笔转账成功了没", "不要再转了，查下到没到"]
transfer.cancel:
  description: Cancel a transfer that is still pending.
  chinese: 撤销尚未完成的转账
  parameters: [transfer_id]
  examples: ["cancel the transfer", "stop that payment", "撤销转账", "取消汇款"]
  requests: ["recall the wire I just made", "abort transfer T-90", "I sent it to the wrong person, undo it", "刚才的转账撤回", "把那笔汇款取消掉", "转错了，帮我撤销"]
transaction.list:
  description: List an account's past transactions.
  chinese: 列出账户的历史交易记录
  read_only: true
  parameters: [account_id, start_date, end_date]
  examples: ["show my transactions", "recent spending", "查流水", "交易明细"]
  requests: ["what did I spend last week?", "my payment history for March", "I need my bank statement", "看看上个月的消费记录", "最近有哪些支出", "查询账单明细"]
card.freeze:
  description: Freeze a card that was lost or stolen.
  chinese: 冻结丢失或被盗的银行卡
  parameters: [card_id]
  examples: ["block my card", "I lost my card", "挂失", "冻结银行卡"]
  requests: ["my wallet was stolen, lock the card", "freeze the card ending 4410", "disable my debit card", "我的卡丢了", "帮我把信用卡停掉", "卡被偷了赶紧冻结"]
card.activate:
  description: Activate a new or frozen card.
  chinese: 激活新卡或已冻结的银行卡
  parameters: [card_id]
  examples: ["activate my card", "unfreeze the card", "激活卡片", "解冻"]
  requests: ["enable the card I just received", "unblock my card, I found it", "turn my card back on", "新卡帮我开通一下", "卡找到了，恢复使用", "启用这张信用卡"]
limit.get:
  description: Show the credit limit of a card.
  chinese: 查看信用卡的额度
  read_only: true
  parameters: [card_id]
  examples: ["what is my limit?", "show my credit line", "查额度", "额度是多少"]
  requests: ["how high is my credit limit?", "was my limit raised?", "see the card's spending cap", "don't change the limit, only show it", "我的信用卡能刷多少", "看看可用额度", "额度调整了吗"]
limit.set:
  description: Change the credit limit of a card.
  chinese: 调整信用卡的额度
  parameters: [card_id, amount]
  examples: ["raise my limit", "change the credit limit", "提额", "调整额度"]
  requests: ["increase my limit to 8000", "lower the card's spending cap", "set the limit at 500", "把额度提高到五万", "我想降低信用额度", "修改卡片限额"]
phone.update:
  description: Update the phone number on a customer's profile.
  chinese: 修改客户预留的手机号
  parameters: [customer_id, phone]
  examples: ["change my phone number", "I have a new number", "改手机号", "更换电话"]
  requests: ["my mobile is now 555-0142, please update it", "edit my contact number", "replace the phone you have on file", "预留号码换成13800138000", "我换手机号了，帮我更新", "变更联系电话"]
rate.current:
  description: Get the live exchange rate between two currencies.
  chinese: 查询两种货币的实时汇率
  read_only: true
  parameters: [currency]
  examples: ["exchange rate now", "dollar to euro today", "现在的汇率", "今天美元多少"]
  requests: ["what is the yen trading at right now?", "current pound rate", "latest exchange rate for francs", "当前欧元汇率", "查一下最新的日元牌价", "实时汇率是多少"]
rate.history:
  description: Get past exchange rates over a period.
  chinese: 查询一段时间内的历史汇率
  read_only: true
  parameters: [currency, start_date, end_date]
  examples: ["exchange rate history", "rates last year", "历史汇率", "汇率走势"]
  requests: ["how did the euro move last month?", "the dollar's rate trend since January", "what was the exchange rate in 2019?", "过去半年的汇率变化", "去年的美元汇率", "看看上周的汇率记录"]
loan.apply:
  description: Apply for a personal loan.
  chinese: 申请个人贷款
  parameters: [customer_id, amount]
  examples: ["I want a loan", "apply for credit", "申请贷款", "我想借钱"]
  requests: ["I need to borrow 10000", "submit a loan application", "get me financing for a car", "帮我办一笔贷款", "我要贷二十万", "提交借款申请"]
branch.find:
  description: Find the nearest branch or cash machine.
  chinese: 查找最近的网点或取款机
  read_only: true
  parameters: [city]
  examples: ["nearest branch", "find an ATM", "附近的网点", "哪里有取款机"]
  requests: ["where can I withdraw cash?", "is there a branch in Leeds?", "locate your closest office", "离我最近的营业厅在哪", "找一下周边的ATM", "杭州有支行吗"]
complaint.file:
  description: File a complaint about the service.
  chinese: 提交对服务的投诉
  parameters: [customer_id, text]
  examples: ["I want to complain", "make a complaint", "我要投诉", "提意见"]
  requests: ["lodge a complaint about the rude teller", "report poor service", "register my grievance", "投诉你们的柜员", "服务太差了，我要反映", "帮我登记一条投诉"]
statement.email:
  description: Email a monthly statement to the customer.
  chinese: 通过邮件向客户发送月结单
  parameters: [account_id, email]
  examples: ["email my statement", "send me the statement", "把对账单发我邮箱", "发送月结单"]
  requests: ["mail the May statement to jo@example.com", "forward my statement to my inbox", "send the monthly statement again", "月结单发到我的邮箱", "给我寄一份电子对账单", "重发上月的结单"]
null:
  requests: ["tell me a joke", "hello", "buy 10 shares of Acme", "change my home address", "cancel my loan", "delete my transaction history", "what is the speed of light?", "book a table for two", "change the exchange rate", "remove my complaint", "讲个笑话", "帮我买点基金", "删除交易记录", "明天天气如何", "取消贷款", "修改我的姓名", "播放音乐"]
