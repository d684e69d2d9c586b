"""The dashboard: a loopback web server that is only a client of the socket."""
