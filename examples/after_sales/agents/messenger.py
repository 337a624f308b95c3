"""The smallest agent: one plain function. Its outbox is its standard output."""

from agent_reach import ReachAgent, capability


@capability("notice.send", roles=["back-office"])
def send_notice(customer: str, refund_id: str, amount: float) -> dict[str, str]:
    """Tell a customer that their money is on its way."""
    text = f"Your ${amount:.2f} is on its way back ({refund_id})."
    print(f"To {customer}: {text}", flush=True)
    return {"text": text}


if __name__ == "__main__":
    ReachAgent(agent_id="messenger", provider=send_notice).serve()
