{# '_day' while a source's contract loads it daily, and otherwise none, so that readers see all of its rows. #}
{% macro event_time_of(source_table) -%}
  {{ return(adapter.event_time_of(source_table)) }}
{%- endmacro %}
