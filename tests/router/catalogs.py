"""Capabilities for the router's tests."""


def read(name, description, **fields):
    return {"capability": name, "description": description, "read_only": True, **fields}


def names(route):
    return [candidate.name for candidate in route.candidates]


WEATHER = read("weather.forecast", "Get the weather forecast for a city.")
STOCK = read("stock.level", "How many units of a product are in stock.")
