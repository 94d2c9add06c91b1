"""PostgreSQL: one module per noun, with its SQL. Each function runs inside the `Tx` it is given."""
