"""The console's WebSocket, on which a page watches a terminal and holds its pen."""
