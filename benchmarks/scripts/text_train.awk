# Counts words, definitions and numbers.
{ for (i = 1; i <= NF; i++) if (!seen[tolower($i)]++) distinct++ }
/^ *(def|class) [A-Za-z_]+/ { split($2, parts, "("); letters += length(parts[1]) }
{ numbers += gsub(/[0-9]+/, "N") }
END { print distinct, letters, numbers, seen["the"] }
