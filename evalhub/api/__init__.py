"""The HTTP API's frame. A feature adds a ninja `Router(auth=READ)` and names it in `settings.API_ROUTERS`."""
