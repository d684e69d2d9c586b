"""Shows verdicts where people work. Each front end is only a client of the socket."""
