"""Functions as capabilities. Their schemas come from the type hints."""

from agent_reach import ReachAgent, Refusal, capability

SHELVES = {"kettle": 7, "teapot": 3}


@capability(
    "stock.level",
    read_only=True,
    roles=["support", "visitor"],
    examples=["is this item in stock?", "查询商品库存"],
)
async def stock_level(sku: str) -> int:
    """Check how many units of a product are in stock."""
    if sku not in SHELVES:
        raise Refusal(f"The warehouse has no {sku}. It stocks: {', '.join(SHELVES)}.")
    return SHELVES[sku]


@capability("stock.put_back", roles=["back-office"])
async def put_back(sku: str, quantity: int) -> int:
    """Put returned goods back on the shelf."""
    SHELVES[sku] = await stock_level(sku) + quantity
    return SHELVES[sku]


if __name__ == "__main__":
    ReachAgent(agent_id="warehouse", provider=[stock_level, put_back]).serve()
