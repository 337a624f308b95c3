# The dispatcher reads both variables. No agent ever holds the shop's token.
connection: shop
url: {env: SHOP_URL}
auth: {type: bearer, token: {env: SHOP_TOKEN}}
users: [shop-team]
---
capability: order.lookup
description: Look up an order's details, what was bought and the amount paid.
owner: shop-team
roles: [support]
examples: ["what did I order?", "查询订单详情"]
input_schema:
  order_id: {type: string, required: true, pattern: "^A-[0-9]+$"}
backend: {type: http, method: GET, connection: shop, url: "/orders/{order_id}"}
---
capability: payment.pay_back
description: Transfer an amount to the card that paid for an order.
owner: shop-team # it has no roles, so callers reach it only through the workflow
input_schema:
  order_id: {type: string, required: true}
  amount: {type: number, required: true, exclusiveMinimum: 0}
backend: {type: http, method: POST, connection: shop, url: /refunds}
