"""A class that serves the capability described in capability.yaml."""

from typing import Any

from agent_reach import CapabilityProvider, Context, ReachAgent, Refusal

PARCELS = {
    "A-1001": {"place": "the customer's door", "days_left": 0},
    "A-1002": {"place": "the Hangzhou depot", "days_left": 2},
}


@CapabilityProvider(capability_yaml="capability.yaml")
class Tracker:
    def execute(self, context: Context) -> dict[str, Any]:
        order_id = context.payload["order_id"]
        if order_id not in PARCELS:
            raise Refusal(f"No parcel has been sent for {order_id}.")
        return PARCELS[order_id]


if __name__ == "__main__":
    ReachAgent(agent_id="shipping", provider=Tracker()).serve()
