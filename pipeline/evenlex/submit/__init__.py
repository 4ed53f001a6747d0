"""A run as a Ray job: what is shipped, what is installed, and the job server."""
