"""What head and worker pods share: building them, diagnosing them and removing the dead ones."""
