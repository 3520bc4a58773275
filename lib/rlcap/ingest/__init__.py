"""From a user's files or a download to prepared data. Later stages read only what this writes."""
