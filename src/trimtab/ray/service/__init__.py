"""RayService: one cluster serves while the next is on trial."""
