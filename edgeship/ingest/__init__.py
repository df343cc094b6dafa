"""From a user's labels to the dataset folder."""
