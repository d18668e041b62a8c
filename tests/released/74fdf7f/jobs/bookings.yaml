# One run, in which a trigger has refused B5 after two commits. The trigger is gone.
job: bookings
datasources: {db: released}
commit_every: 2
rejects: {accept: 1}
sources:
  Bookings:
    file: bookings.csv
    fields: {Code: text, Seats: integer}
staging:
  Booking: {table: booking, key: code, from: Bookings, fields: {seats: Seats}}
