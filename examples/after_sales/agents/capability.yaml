capability: parcel.track
description: Track a parcel, to see where it is and when the delivery will arrive.
version: 1.0.0
read_only: true
roles: [support]
examples: ["where is my package?", "查询快递物流"]
input_schema:
  order_id: {type: string, required: true}
output_schema:
  place: {type: string, required: true}
  days_left: {type: integer, required: true}
