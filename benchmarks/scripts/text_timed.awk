# Counts pairs of words, and looks at attributes and comments.
{ for (i = 2; i <= NF; i++) if (++pairs[$(i - 1) " " $i] == 2) repeated++ }
match($0, /self\.[a-z_]+/) { if (!attributes[substr($0, RSTART + 5, RLENGTH - 5)]++) names++ }
/#/ { sub(/^[^#]*# */, ""); commented += length($0) }
END { print repeated, names, commented, pairs["of the"] }
