"""The shop's own HTTP API. It knows nothing of the mesh, and wants a bearer token."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

ORDERS = {
    "A-1001": {"customer": "C-7", "sku": "kettle", "quantity": 2, "amount": 59.8},
    "A-1002": {"customer": "C-8", "sku": "teapot", "quantity": 1, "amount": 24.5},
}
STATUSES = {"A-1001": "delivered", "A-1002": "shipped"}


class Shop(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.token = secrets.token_hex(16)
        self.refunds: dict[str, float] = {}
        self.till = threading.Lock()

    @property
    def variables(self) -> dict[str, str]:
        """What the `shop` connection reads at the dispatcher."""
        return {"SHOP_URL": f"http://127.0.0.1:{self.server_port}", "SHOP_TOKEN": self.token}


class _Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        order_id = self.path.removeprefix("/orders/")
        if self._admits(order_id):
            self._reply(
                HTTPStatus.OK, order_id=order_id, status=STATUSES[order_id], **ORDERS[order_id]
            )

    def do_POST(self) -> None:
        refund = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        order_id = refund["order_id"]
        if not self._admits(order_id):
            return
        with self.server.till:
            if order_id in self.server.refunds:
                self._reply(HTTPStatus.CONFLICT, error=f"{order_id} is refunded already.")
            else:
                self.server.refunds[order_id] = refund["amount"]
                self._reply(HTTPStatus.CREATED, refund_id=f"R-{len(self.server.refunds)}")

    def _admits(self, order_id: str) -> bool:
        shown = self.headers.get("Authorization", "").encode()
        if not secrets.compare_digest(shown, f"Bearer {self.server.token}".encode()):
            self._reply(HTTPStatus.UNAUTHORIZED, error="The token is wrong.")
            return False
        if order_id not in ORDERS:
            self._reply(HTTPStatus.NOT_FOUND, error=f"There is no order {order_id}.")
            return False
        return True

    def _reply(self, status: HTTPStatus, /, **fields: Any) -> None:
        body = json.dumps(fields).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def open_shop() -> Iterator[Shop]:
    with Shop() as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        try:
            yield shop
        finally:
            shop.shutdown()
