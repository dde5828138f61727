queue: invoices
match_by: username
