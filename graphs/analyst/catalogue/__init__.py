"""What the data holds: tables, links, measures, definitions, and what a model may see."""
