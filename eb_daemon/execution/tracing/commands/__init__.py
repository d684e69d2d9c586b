"""What a command line says about its program, before that starts and whatever traces it."""
