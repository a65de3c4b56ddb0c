# Debian's searx with two offline engines: one that echoes a query about tides, and one that always fails.
general: {debug: false, instance_name: test}
brand: {}
search: {safe_search: 0, autocomplete: "", default_lang: "", ban_time_on_fail: 5, max_ban_time_on_fail: 5}
server: {port: 0, bind_address: 127.0.0.1, secret_key: only-for-tests, base_url: false, image_proxy: false, http_protocol_version: "1.0", method: GET}
ui: {static_path: /usr/share/python3-searx/static, templates_path: /usr/share/python3-searx/templates, default_theme: oscar, default_locale: ""}
outgoing: {request_timeout: 10.0, useragent_suffix: ""}
locales: {en: English}
doi_resolvers: {none: "http://doi.invalid/"}
default_doi_resolver: none
engines:
  - name: shelf
    engine: sqlite
    shortcut: sh
    categories: general
    database: ":memory:"
    query_str: >-
      SELECT 'https://energy.example/tides' AS url, 'Tidal basics' AS title, 'You asked for ' || :query AS content
      WHERE :query LIKE '%tid%'
  - name: broken
    engine: sqlite
    shortcut: br
    categories: news
    database: ":memory:"
    query_str: SELECT * FROM missing
