#!lua flags=allow-oom
-- The source of a relay has deleted its record, so the receipt may go in some minutes.
-- ARGV: clock, origin.

local receipts = require('receipts')
receipts.keep(ARGV[2], require('call').ms + receipts.LIFE)
