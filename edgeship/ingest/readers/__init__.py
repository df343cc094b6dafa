"""One reader per label format. Each knows its own files, and passes over all others."""
