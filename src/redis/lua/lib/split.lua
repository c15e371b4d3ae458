-- The items of a list written with commas, appended to `items` if that is given.
return function(text, items)
  items = items or {}
  local count = #items
  for item in string.gmatch(text, '[^,]+') do
    count = count + 1
    items[count] = item
  end
  return items
end
