"""The review page: what it is sent, what it may ask, and the server between."""
