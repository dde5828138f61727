schema: 6
pool: 5
