-- What a log line, a progress report or an entry of a journal has before its own text.
return string.format('%d\t', require('core.call').ms)
