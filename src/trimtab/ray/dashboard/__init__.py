"""The client for Ray's dashboard. `client` builds requests, and the other modules parse the replies."""
