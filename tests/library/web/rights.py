from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class RightsByDag(SimpleAuthManager):
    """The simple manager has no rights by DAG. Under this one, `clerk` has the DAG `invoices` and no other."""

    def is_authorized_dag(self, *, method, user, access_entity=None, details=None):
        if user.username == "clerk" and (details.id != "invoices" if details else method != "GET"):
            return False
        return super().is_authorized_dag(
            method=method, user=user, access_entity=access_entity, details=details
        )
