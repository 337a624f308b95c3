"""An after-sales desk: three agents, an HTTP shop and a refund workflow."""
