"""What every planner uses: the context of a pass, its Plan, requests, dependent objects and status."""
