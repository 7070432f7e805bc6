"""What any controller needs: a work queue, tasks, leader election and an HTTP server."""
