"""The memory service: it adds what an agent remembers to a request on its way to a worker."""
