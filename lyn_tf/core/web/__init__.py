"""What every page shares: the local server, its guards, the style sheet and the base template.

A page is a package with `templates/`, `static/` and a function that builds its application:

    def application(notes: Notes, access: Access) -> Flask:
        app = guarded_application(__name__, access)

        @app.get("/")
        def show() -> str:
            return render_template("notes.html", notes=notes)

        return app

Its command calls `add_address(parser, port)`, and then

    serve(partial(application, notes), arguments.host, arguments.port, "lyn notes")

Its templates extend `base.html`, which loads `static/base.css` and `static/base.js`. Each of those
three begins by listing what it offers. The guards forbid inline scripts and `style` attributes,
so a page keeps its own in files under its `static/`. A test needs no server:

    application(notes, Access("lyn notes")).test_client()
"""

from lyn_tf.core.web.guards import Access, guarded_application
from lyn_tf.core.web.server import add_address, serve

__all__ = ["Access", "add_address", "guarded_application", "serve"]
