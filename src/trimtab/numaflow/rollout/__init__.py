"""MonoVertexRollout, PipelineRollout and ISBServiceRollout, which share their strategies."""
