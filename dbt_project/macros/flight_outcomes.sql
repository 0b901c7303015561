{# The counts that every summary of flights starts from. On time means under 15 minutes late, as the US DOT counts it. #}
{% macro flight_outcomes() -%}
    count(*) as flights,
    count(*) filter (status = 'cancelled') as cancelled,
    count(*) filter (status = 'diverted') as diverted,
    count(*) filter (arrival_delay_minutes < 15) as on_time,
    round(count(*) filter (arrival_delay_minutes < 15) / count(*), 4) as on_time_rate,
    round(avg(departure_delay_minutes), 1) as mean_departure_delay_minutes
{%- endmacro %}
