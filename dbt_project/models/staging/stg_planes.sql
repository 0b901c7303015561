select
    tailnum,
    year as built_in,
    -- The registry spells these two makers in several ways.
    case
        when manufacturer like 'AIRBUS%' then 'AIRBUS'
        when manufacturer like 'MCDONNELL DOUGLAS%' then 'MCDONNELL DOUGLAS'
        else manufacturer
    end as manufacturer,
    model,
    seats
from {{ source('raw', 'planes') }}
