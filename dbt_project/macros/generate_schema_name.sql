{# models/marts/x.sql is marts.x, seeds/x.csv is seeds.x, snapshots/x.sql is snapshots.x. A `schema` config overrides it. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {%- if custom_schema_name -%}
        {{ custom_schema_name | trim }}
    {%- elif node.resource_type in ('seed', 'snapshot') -%}
        {{ node.resource_type }}s
    {%- elif node.resource_type == 'model' and node.path.split('/') | length > 1 -%}
        {{ node.path.split('/')[0] }}
    {%- else -%}
        {{ target.schema }}
    {%- endif -%}
{%- endmacro %}
