description: One row per aircraft in the FAA's registry. Some carriers report fleet numbers that are not in it.
owner: fleet
path: landing/flights/planes/planes_{date}.csv
load: snapshot
null_values: ["NA", ""]
key: [tailnum]
columns:
  tailnum: text
  year: {type: integer, description: Of manufacture.}
  type: text
  manufacturer: text
  model: text
  engines: integer
  seats: {type: integer, required: true}
  speed: {type: integer, description: "Cruising speed, in miles per hour. Rarely known."}
  engine: text
