"""What every kind shares about pods: whether one is lost (`loss`), and why one is not ready (`diagnosis`)."""
