UPPER(name)
