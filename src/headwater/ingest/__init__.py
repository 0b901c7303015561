"""Fetches a source's files, keeps them in the lake as deliveries, and reads them as typed rows.

Fetching: `connectors` get the bytes, with `paging` for APIs and `pushing` for pushed rows. `delivery_writer` stores
them, after `erasing` has taken out the records of erased people.

Loading: `load` is the entry point. `formats` parses a file into batches of cells, `reader` types them under the
contract, and `row_stream` gives each row its day and id and sets bad rows aside.

For a feed that has no contract yet, `sampling` and `survey` propose one.
"""
