-- When a verdict last came from a fraud service on a task queue. A run whose own checks are still
-- queued tells by this whether the service is answering.
ALTER TABLE remit.ledger ADD verdict_at timestamptz;
