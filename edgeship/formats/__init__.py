"""What edgeship stores, each format read and written in one place."""
