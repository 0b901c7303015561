select
    faa as airport,
    -- Apostrophes arrive with backslashes before them.
    replace(name, '\', '') as airport_name,
    lat as latitude,
    lon as longitude,
    tzone as timezone
from {{ source('raw', 'airports') }}
