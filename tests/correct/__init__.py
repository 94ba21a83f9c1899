"""Right implementations, designed unlike the references. Faulty subjects override one part."""
