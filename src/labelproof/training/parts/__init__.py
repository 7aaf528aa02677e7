"""What several of the published learners share."""
