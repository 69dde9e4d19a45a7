"""Finding certificates. Nothing here need be trusted."""
