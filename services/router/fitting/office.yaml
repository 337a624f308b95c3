# A model-written, model-labelled catalog for scripts/fit_router.py. The public sets have only long
# English requests, many of which repeat their tool's words; these are short, plain and bilingual.
leave.balance:
  description: Show how many days of paid leave an employee has left.
  chinese: 查看员工剩余的带薪假期天数
  read_only: true
  examples: ["how much holiday do I have left?", "my leave balance", "我还有几天年假", "查询假期余额"]
  requests: ["remaining vacation days", "how much PTO have I got?", "check my annual leave", "今年的假还剩多少", "看看我的年假"]
leave.request:
  description: Submit a request for time off to the employee's manager.
  chinese: 向主管提交休假申请
  examples: ["I want next Friday off", "apply for leave", "我要请假", "申请三天年假"]
  requests: ["book me a vacation from May 3 to May 9", "I need a sick day tomorrow", "request two days of leave", "下周一我想休息一天", "帮我提交一个病假申请"]
payslip.get:
  description: Get an employee's payslip for a month.
  chinese: 获取员工某月的工资单
  read_only: true
  examples: ["show my payslip", "how much was I paid in March?", "查一下工资条", "上个月发了多少钱"]
  requests: ["I need my salary statement", "what were my wages last month?", "get the June payslip", "看看我这个月的薪水", "我的工资明细"]
expense.submit:
  description: Submit an expense claim with its receipt.
  chinese: 提交费用报销单及票据
  examples: ["claim this taxi fare", "file an expense", "我要报销", "提交差旅费用"]
  requests: ["reimburse me for the client dinner", "expense my hotel bill of 240 euros", "I paid for the train myself and want to claim it", "帮我报销这张打车票", "申请报销餐费"]
expense.status:
  description: Check whether an expense claim was approved and paid.
  chinese: 查询报销单是否已审批和付款
  read_only: true
  examples: ["was my claim approved?", "status of my expenses", "报销到哪一步了", "查询报销进度"]
  requests: ["has claim E-44 been paid yet?", "when do I get reimbursed?", "is my expense report still pending?", "我的报销批了吗", "上次的差旅费审批通过没有"]
room.book:
  description: Reserve a meeting room for a time.
  chinese: 预订某个时段的会议室
  examples: ["book a room for 3pm", "reserve the boardroom", "订一间会议室", "预约明天的会议室"]
  requests: ["get us somewhere to meet at ten", "I need a conference room for six people", "hold room 4B on Tuesday", "帮我约个开会的地方", "下午两点要用大会议室"]
calendar.list:
  description: List the events in a person's calendar.
  chinese: 列出个人日历中的日程
  read_only: true
  examples: ["what's on today?", "show my meetings", "我今天有什么安排", "查看日程"]
  requests: ["am I free on Thursday afternoon?", "my agenda for tomorrow", "what appointments do I have this week?", "明天有哪些会", "看下我下周的行程"]
calendar.cancel:
  description: Cancel an event and tell those who were invited.
  chinese: 取消日程并通知受邀人
  examples: ["cancel my 2pm", "call off the meeting", "取消会议", "把这个日程删掉"]
  requests: ["drop tomorrow's standup", "remove the appointment with Dana", "cancel the team lunch", "下午的会不开了", "撤销周五的安排"]
ticket.create:
  description: Open a ticket with the IT help desk about a fault.
  chinese: 向IT服务台提交故障工单
  examples: ["my laptop is broken", "report a problem", "电脑坏了", "提个工单"]
  requests: ["the printer keeps jamming", "raise an issue with IT, the wifi is down", "log a ticket for my dead monitor", "我的显示器不亮了，需要报修", "新建一个故障单"]
ticket.status:
  description: Look up the progress of a help desk ticket.
  chinese: 查询服务台工单的进度
  read_only: true
  examples: ["any news on my ticket?", "is it fixed yet?", "工单处理得怎么样了", "查询工单状态"]
  requests: ["who is working on INC-2041?", "has IT resolved my issue?", "check ticket 881", "我的报修有进展吗", "看看那个工单解决了没"]
account.unlock:
  description: Unlock a user's account and send a link to set a new password.
  chinese: 解锁用户账号并发送重设密码的链接
  examples: ["I'm locked out", "forgot my password", "账号被锁了", "重置密码"]
  requests: ["I can't log in", "unblock Maria's login", "I need a new password", "我登录不上去了", "密码忘了，帮我弄一下"]
people.find:
  description: Find a colleague's phone number, email address and department.
  chinese: 查找同事的电话、邮箱和部门
  read_only: true
  examples: ["what is Tom's number?", "find someone in legal", "查一下同事的电话", "小王在哪个部门"]
  requests: ["how do I reach Priya?", "contact details for the head of finance", "which team is Chen on?", "李经理的邮箱是什么", "找一下张三的联系方式"]
invoice.issue:
  description: Issue an invoice to a client.
  chinese: 向客户开具发票
  examples: ["bill Acme for March", "make an invoice", "开一张发票", "给甲方开票"]
  requests: ["charge the client for ten hours of work", "generate a bill for Globex", "invoice them 500 dollars", "帮我开个增值税专票", "这笔款需要发票"]
invoice.overdue:
  description: List the invoices that are past their due date.
  chinese: 列出已逾期的发票
  read_only: true
  examples: ["who hasn't paid?", "show late invoices", "哪些发票逾期了", "查看欠款"]
  requests: ["which clients owe us money?", "outstanding receivables", "list unpaid bills", "还有谁没付钱", "看看超期未收的账款"]
sales.report:
  description: Report revenue by region and period.
  chinese: 按地区和时间段统计销售收入
  read_only: true
  examples: ["how were sales last quarter?", "revenue by region", "上个月销售额是多少", "看销售报表"]
  requests: ["how much did we sell in Europe?", "show this year's turnover", "weekly sales figures", "华东区业绩怎么样", "今年的营收情况"]
lead.add:
  description: Add a prospective client to the CRM.
  chinese: 把潜在客户添加到CRM
  examples: ["add a new lead", "save this prospect", "新增一条线索", "录入潜在客户"]
  requests: ["put Initech in the CRM", "record a potential buyer I met at the fair", "create a lead for Sam Lee", "把这个意向客户记下来", "添加一个销售线索"]
service.deploy:
  description: Deploy a version of a service to an environment.
  chinese: 把服务的某个版本部署到指定环境
  examples: ["ship v2 to production", "deploy the API", "发布新版本", "部署到测试环境"]
  requests: ["roll out the latest build", "push checkout 1.4 to staging", "release the new backend", "把这个服务上线", "更新生产环境到最新版"]
service.logs:
  description: Search the logs of a service.
  chinese: 搜索服务的日志
  read_only: true
  examples: ["show recent errors", "tail the logs", "查看日志", "最近有什么报错"]
  requests: ["any exceptions in the last hour?", "what did the gateway print before it crashed?", "grep the log for timeout", "看看后台的异常记录", "搜一下昨天的日志"]
subscription.cancel:
  description: End a member's subscription at the close of the period.
  chinese: 在本期结束时终止会员的订阅
  examples: ["cancel my plan", "stop charging me", "取消订阅", "我不想续费了"]
  requests: ["I want to quit my membership", "unsubscribe me", "turn off auto-renewal", "把会员退了", "关闭自动扣款"]
points.balance:
  description: Show a member's loyalty points.
  chinese: 查看会员的积分
  read_only: true
  examples: ["how many points do I have?", "my rewards", "我有多少积分", "查积分"]
  requests: ["check my loyalty balance", "have I earned enough for a reward?", "points on card 7731", "会员卡里还剩几分", "看看我攒了多少分"]
policy.search:
  description: Search the company handbook for rules and procedures.
  chinese: 在公司手册中搜索规章制度
  read_only: true
  examples: ["what is the dress code?", "find the travel policy", "公司有什么规定", "查员工手册"]
  requests: ["am I allowed to work from home?", "rules on accepting gifts", "look it up in the handbook", "加班制度是怎样的", "出差的住宿标准"]
visitor.register:
  description: Register a visitor at the front desk and give them a pass.
  chinese: 在前台登记访客并发放通行证
  examples: ["I have a guest coming", "get a visitor badge", "登记访客", "有客人要来"]
  requests: ["sign in my interviewee for Monday", "arrange a guest pass for Mr Ito", "tell reception that a supplier is visiting", "明天有人来访，帮我登记", "给来宾办个通行证"]
# Requests that mean none of the above.
null:
  requests: ["good morning", "write me a poem", "who won the world cup?", "thanks, that's all", "what is the capital of Peru?", "order a pizza", "delete all the logs", "give me a raise", "sing something", "are you a robot?", "turn up the heating", "早上好", "你是谁", "推荐一部电影", "帮我叫个外卖", "一加一等于几", "我想辞职", "把发票作废"]
