"""The plan: a small algebra of measures, dimensions and filters, and the SQL made from it."""
