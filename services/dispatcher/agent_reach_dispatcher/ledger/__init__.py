"""The ledger: what lets a write happen at most once, whatever crashes."""
