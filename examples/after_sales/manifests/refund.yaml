workflow: refund
description: Refund an order and give the customer their money back.
owner: shop-team
roles: [support]
examples: ["I want a refund", "我要退款"]
input_schema:
  order_id: {type: string, required: true}
nodes:
  - id: order
    capability: order.lookup
    next: [pay_back, restock] # these two run side by side
  - id: pay_back
    capability: payment.pay_back
    input: {order_id: $order.order_id, amount: $order.amount}
  - id: restock
    capability: stock.put_back
    condition: $order.status == "delivered"
    input: {sku: $order.sku, quantity: $order.quantity}
  - id: tell
    capability: notice.send
    depends_on: [pay_back, restock] # it runs although `restock` may be skipped
    input: {customer: $order.customer, refund_id: $pay_back.refund_id, amount: $order.amount}
output:
  refund_id: $pay_back.refund_id
  notice: $tell.text
