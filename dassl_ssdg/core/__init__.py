"""What every other folder builds on: registries, options, parts, errors, seeding and files."""
